# @package _global_
title: The first round
figure: first_round
replicates: 100000
max_rounds: 1
