# @package _global_
title: "Figure 6: errors and learning rates together"
figure: fig6
grid:
  player1.alpha: [1, 0.8, 0.1]
  player2.alpha: [1, 0.2, 0.1]
  player1.mu: range(0, 1.05, 0.1)
  player2.mu: range(0, 1.05, 0.1)
paired: [player1.alpha, player2.alpha]
