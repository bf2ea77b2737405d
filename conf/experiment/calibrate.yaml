# @package _global_
kind: calibrate
