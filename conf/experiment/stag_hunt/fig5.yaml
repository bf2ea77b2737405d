# @package _global_
title: "Figure 5: both error rates"
figure: fig5
grid:
  player1.mu: range(0, 1.05, 0.1)
  player2.mu: range(0, 1.05, 0.1)
