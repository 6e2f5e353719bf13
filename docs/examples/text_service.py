"""Serves passages of the Python language reference by meaning: python text_service.py

It needs onnxruntime, tokenizers and huggingface-hub, and downloads all-MiniLM-L6-v2 (90 MB).
"""

import tempfile
from concurrent.futures import ThreadPoolExecutor
from pydoc_data.topics import topics

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

import knncore

MODEL = "Xenova/all-MiniLM-L6-v2"
tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
tokenizer.no_padding()
network = onnxruntime.InferenceSession(hf_hub_download(MODEL, "onnx/model.onnx"))


def embed(text):
    ids = np.array([tokenizer.encode(text).ids])
    inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
    return network.run(None, inputs)[0][0].mean(axis=0)


def passages_of(document):
    paragraphs = [" ".join(part.split()) for part in topics[document].split("\n\n")]
    return {f"{document}/{i}": text for i, text in enumerate(paragraphs) if len(text) > 100}


def take_in(index, documents):
    for document in documents:
        if passages := passages_of(document):
            texts.update(passages)
            vectors = [embed(text) for text in passages.values()]
            index.upsert(vectors, keys=list(passages), groups=document)
    index.optimize()


def ask(index, question, **limits):
    ids = index.query(embed(question), k=2, per_group=1, pad=True, **limits).ids
    keys = index.keys_of(ids[ids >= 0]).tolist()
    print(question, *(f"{key}: {texts[key][:70]}..." for key in keys), sep="\n  ")
    return keys


texts, late = {}, ["try", "raise", "with"]
index = knncore.Index(np.empty((0, 384)), "cosine", dtype="float16", upkeep="manual")
take_in(index, [document for document in topics if document not in late])

with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as writer:
    index.save(f"{folder}/reference.knn", prepared=True)
    index = knncore.Index.load(f"{folder}/reference.knn", mmap=True)  # As after a restart.
    print(f"{len(index):,} passages as {index.dtype}, in {index.nbytes / 1e6:.1f} MB")

    statements = index.filter(groups=["for", "while", "if", "break", *late])
    update = writer.submit(take_in, index, [*late, "for"])  # Three are new, and one is replaced.
    during = ask(index, "How do I leave a loop early?", allow=statements)
    update.result()
    after = ask(index, "How do I catch an error?", allow=statements)
