name: matrix
payoffs: [[3, 0], [5, 1]]
labels: [cooperate, defect]
