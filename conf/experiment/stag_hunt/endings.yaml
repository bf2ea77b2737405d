# @package _global_
title: How baseline runs end, with and without energy
figure: endings
replicates: 100000
grid:
  stop.exhaustion: [true, false]
