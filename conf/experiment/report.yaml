# @package _global_
kind: report
