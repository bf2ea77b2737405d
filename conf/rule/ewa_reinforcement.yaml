# EWA's corner of cumulative reinforcement.
name: ewa
delta: 0
kappa: 1
