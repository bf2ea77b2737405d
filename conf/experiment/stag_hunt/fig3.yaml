# @package _global_
title: "Figure 3: both learning rates"
figure: fig3
grid:
  player1.alpha: range(0.1, 1.05, 0.1)
  player2.alpha: range(0.1, 1.05, 0.1)
