# The mean of the sub-models.
name: average
