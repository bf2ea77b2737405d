# @package _global_
title: "Figure 2: slower learning"
figure: fig2
grid:
  game.stag: range(1, 11)
  player1.alpha: [1, 0.5, 0.2, 0.8]
  player2.alpha: [1, 0.5, 0.2, 0.2]
paired: [player1.alpha, player2.alpha]
