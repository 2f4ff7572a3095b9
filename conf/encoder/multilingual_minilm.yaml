defaults: [auto, _self_]

name: sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2
