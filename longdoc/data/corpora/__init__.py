"""One loader for each data set: a function that conf/dataset/NAME.yaml names, and that returns documents."""
