# @package _global_
kind: study
