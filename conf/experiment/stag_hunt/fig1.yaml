# @package _global_
title: "Figure 1: fast learners who make no errors"
figure: fig1
grid:
  game.stag: range(1, 11)
