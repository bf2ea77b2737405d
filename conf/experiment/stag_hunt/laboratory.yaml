# @package _global_
title: Runs as long as the laboratory's
figure: laboratory
replicates: 10000
max_rounds: 115  # 5,186 rounds over 45 pairs
stop: {exhaustion: false, convergence: false}
grid:
  rule.alpha: [1, 0.1, 1]
  rule.mu: [0, 0, 0.3]
paired: [rule.alpha, rule.mu]
