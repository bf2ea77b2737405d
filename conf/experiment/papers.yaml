# @package _global_
defaults:
  - override /backend: ray
kind: collection
title: Two papers on learning in repeated games
include: [stag_hunt/paper, luig/paper]
