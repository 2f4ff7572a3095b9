#!/bin/sh
# The runs behind docs/results.md and the dropout figures of docs/speed.md. Give the name of one study.
set -eu
posts="dataset=newsgroups scale=small scale.train=400 scale.validation=100 scale.test=500 scale.max_words=80 train.epochs=2"
methods=linear,truncation,sentence_aggregation,key_sentence,longformer,robert,tobert,fusion
run() {
    longdoc run "$@" wandb.mode=disabled output="multirun/$study"
}

study=$1
case $study in
dropout) run -m $posts encoder.attention_dropout=0.0,0.1 seed=1,2,3 ;;
hierarchy) run -m $posts method=linear,robert,tobert method.max_tokens=64 ;;
smoke) run -m dataset=ecthr,arabic_news scale=smoke train.epochs=1 method=$methods ;;
linear) run -m dataset=newsgroups,ecthr,ecthr_articles,arabic_news method=linear ;;
*) echo "No study is called $study." >&2; exit 1 ;;
esac
