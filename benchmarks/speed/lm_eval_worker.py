"""Times lm-eval's transformers back end. benchmarks.speed.local_models runs it with lm-eval's own Python."""

import json
import sys
import time

from lm_eval.models.huggingface import HFLM


def main():
    job = json.load(sys.stdin)
    model = HFLM(job["folder"], device="cpu", dtype="float32", batch_size=job["batch_size"])
    prompts = job["prompts"]
    if model.tokenizer.chat_template:
        prompts = [model.apply_chat_template([{"role": "user", "content": prompt}]) for prompt in prompts]
    # lm-eval moves a prompt's last line break into the label, which would make each label two tokens
    # and triple its work. Tokens given directly keep its one pass for labels of one token.
    start = time.perf_counter()
    labels = [model.tok_encode(label, add_special_tokens=False) for label in job["labels"]]
    contexts = [model.tok_encode(prompt) for prompt in prompts]
    model._loglikelihood_tokens([(None, context, label) for context in contexts for label in labels], True)
    print(json.dumps(time.perf_counter() - start))


if __name__ == "__main__":
    main()
