# Take the mean of the sub-models' weights. A sub-model is a copy of the encoder that learnt from one part of the text.
name: average
