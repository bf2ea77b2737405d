# @package _global_
kind: collection
title: The repeated stag hunt
include:
  - stag_hunt/fig1
  - stag_hunt/fig2
  - stag_hunt/fig3
  - stag_hunt/fig4
  - stag_hunt/fig5
  - stag_hunt/fig6
  - stag_hunt/endings
  - stag_hunt/first_round
  - stag_hunt/laboratory
