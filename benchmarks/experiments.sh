#!/bin/sh
# The runs behind docs/results.md and the dropout figures of docs/speed.md. Give the name of one study.
set -eu
posts="dataset=newsgroups scale=small scale.train=500 scale.validation=100 scale.test=600 scale.max_words=100 train.epochs=2"
methods=linear,truncation,sentence_aggregation,key_sentence,longformer,robert,tobert,fusion
run() {
    longdoc run "$@" wandb.mode=disabled output="multirun/$study"
}

study=$1
case $study in
dropout) run -m $posts encoder.attention_dropout=0.0,0.1 seed=1,2,3 ;;
hierarchy) run -m $posts method=linear,robert,tobert method.max_tokens=64 ;;
ecthr) run -m dataset=ecthr scale=smoke method=$methods ;;
arabic) run -m dataset=arabic_news scale=small scale.train=48 scale.validation=24 scale.test=90 scale.max_words=400 \
    train.epochs=2 method=$methods ;;
linear) run -m dataset=newsgroups,ecthr,ecthr_articles,arabic_news method=linear ;;
*) echo "No study is called $study." >&2; exit 1 ;;
esac
