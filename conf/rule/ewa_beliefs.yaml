# EWA's corner of weighted fictitious play.
name: ewa
delta: 1
kappa: 0
experience: 0
