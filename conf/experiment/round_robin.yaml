# @package _global_
kind: round_robin
