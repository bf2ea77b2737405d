# @package _global_
kind: check
