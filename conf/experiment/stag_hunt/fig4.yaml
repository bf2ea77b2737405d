# @package _global_
title: "Figure 4: errors"
figure: fig4
grid:
  game.stag: range(1, 11)
  player1.mu: [0, 0.3, 0.8, 0.3]
  player2.mu: [0, 0.3, 0.8, 0.8]
paired: [player1.mu, player2.mu]
