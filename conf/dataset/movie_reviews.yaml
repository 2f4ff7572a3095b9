defaults: [base, _self_]

name: movie_reviews
_target_: longdoc.data.corpora.movie_reviews.load
language: en
url: https://www.cs.cornell.edu/people/pabo/movie-review-data/review_polarity.tar.gz
sizes:
  small: {train: 400, validation: 100, test: 400, max_words: 1000}
