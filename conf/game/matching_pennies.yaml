name: matrix
payoffs: [[1, 0], [0, 1]]
column_payoffs: [[0, 1], [1, 0]]
labels: [heads, tails]
