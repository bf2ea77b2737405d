# @package _global_
defaults:
  - override /game: luig
kind: luig_paper
title: Lowest unique integer games
