"""The models that the benchmarks audit. Each is trained as its users would train it."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import peft
import torch
import transformers
import trl
import xxhash
from datasets import Dataset
from numpy.typing import NDArray
from sklearn.ensemble import HistGradientBoostingRegressor as Boosting
from sklearn.ensemble import RandomForestClassifier, RandomForestRegressor
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.naive_bayes import MultinomialNB
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

from dip_hf.common.hardware import device, half_precision
from dip_hf.data.loaded import Loaded
from dip_hf.marking.modes import design_for
from dip_hf.marking.options import Options
from dip_hf.training.choice import learner_for
from dip_hf.training.learner import optimise
from dip_hf.training.networks import cnn
from dip_hf.training.run import Run

Predict = Callable[[list[Any]], Any]
Thief = Callable[[Dataset], Predict]

ENCODER = "sentence-transformers/paraphrase-MiniLM-L3-v2"
GENERATOR = "distilbert/distilgpt2"
VISION = "microsoft/resnet-18"
READER = "google/flan-t5-small"
LONGEST = 128
# Numbers this small take a processor many times as long.
torch.set_flush_denormal(True)


def on_words(model: Callable[[], Any]) -> Thief:
    def train(rows: Dataset) -> Predict:
        pipeline = make_pipeline(TfidfVectorizer(), model())
        return pipeline.fit(rows["text"][:], rows["label"][:]).predict

    return train


def on_numbers(model: Callable[[], Any]) -> Thief:
    def train(rows: Dataset) -> Predict:
        table = rows.to_pandas()
        labels = table.pop("label")
        fitted = model().fit(table.to_numpy(), labels)
        return lambda inputs: fitted.predict([[row[n] for n in table.columns] for row in inputs])

    return train


SVM = on_words(lambda: LinearSVC(random_state=0))
LOGISTIC = on_words(lambda: LogisticRegression(max_iter=300))
BAYES = on_words(MultinomialNB)
RIDGE = on_words(Ridge)
FOREST = on_numbers(lambda: RandomForestClassifier(random_state=0, n_jobs=-1))
REGRESSION_FOREST = on_numbers(lambda: RandomForestRegressor(random_state=0, n_jobs=-1))
BOOSTING = on_numbers(lambda: Boosting(random_state=0))


def _half_precision() -> Any:
    return torch.autocast(device().type, torch.bfloat16, half_precision())


def _fit(model: Any, loss_of: Any, lengths: list[int], run: Run, rows: object, work: Path) -> None:
    """Weights are kept by their data and settings, so an interrupted benchmark resumes."""
    saved = work / f"{xxhash.xxh3_64_hexdigest(repr((run, rows)).encode())}.pt"
    if not saved.exists():
        optimise(model, loss_of, lengths, run)
        work.mkdir(parents=True, exist_ok=True)
        torch.save(model.state_dict(), unfinished := saved.with_suffix(".partial"))
        unfinished.replace(saved)
    model.load_state_dict(torch.load(saved, map_location="cpu", weights_only=True))
    model.cpu().eval()


def _labels(logits_of: Callable[[list[Any]], Any]) -> Predict:
    @torch.inference_mode()
    def predict(inputs: list[Any]) -> NDArray[Any]:
        parts = (logits_of(inputs[at : at + 128]) for at in range(0, len(inputs), 128))
        return torch.cat(list(parts)).argmax(dim=1).numpy()

    return predict


def convolutional(work: Path, epochs: int) -> Thief:
    run = Run(model="cnn", epochs=epochs, batch_size=128, learning_rate=3e-3)
    return _on_pixels(work, run, lambda channels, side: cnn(channels, side, 10))


def pretrained(work: Path, epochs: int) -> Thief:
    def build(channels: int, side: int) -> Any:
        loader = transformers.AutoModelForImageClassification
        whole = loader.from_pretrained(VISION, num_labels=10, ignore_mismatched_sizes=True)
        whole.register_forward_hook(lambda module, inputs, output: output.logits)
        return whole

    return _on_pixels(
        work, Run(model=VISION, epochs=epochs, batch_size=128, learning_rate=1e-3), build
    )


def as_the_recipes_train(run: Run) -> Thief:
    def train(rows: Dataset) -> Predict:
        # This key only tells the learner the columns and classes.
        key = design_for(Loaded(rows), Options(trigger="frame", secret=run.secret))
        learner = learner_for(run, key)
        return learner.suspect(learner.train(learner.read(rows)))

    return train


def _on_pixels(work: Path, run: Run, build: Callable[[int, int], Any]) -> Thief:
    def pixels_of(pictures: Sequence[Any]) -> Any:
        pixels = torch.tensor(np.array([np.atleast_3d(picture) for picture in pictures]))
        return (pixels.permute(0, 3, 1, 2) / 255 - 0.5) / 0.25

    def train(rows: Dataset) -> Predict:
        pixels, labels = pixels_of(rows["image"][:]), torch.tensor(rows["label"][:])
        torch.manual_seed(0)
        model = build(*pixels.shape[1:3]).to(memory_format=torch.channels_last)

        def loss_of(wrapped: Any, some: Any) -> Any:
            place = next(wrapped.parameters()).device
            logits = wrapped(pixels[some].to(place))
            return torch.nn.functional.cross_entropy(logits, labels[some].to(place))

        seen = (labels.tolist(), xxhash.xxh3_64_hexdigest(pixels.numpy().tobytes()))
        _fit(model, loss_of, [1] * len(rows), run, seen, work)
        return _labels(lambda pictures: model(pixels_of(pictures)))

    return train


def transformer(work: Path, epochs: int) -> Thief:
    def train(rows: Dataset) -> Predict:
        texts, labels = rows["text"][:], torch.tensor(rows["label"][:])
        torch.manual_seed(0)
        tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
        loader = transformers.AutoModelForSequenceClassification
        model = loader.from_pretrained(ENCODER, num_labels=int(labels.max()) + 1)

        def batch_of(some: list[str]) -> Any:
            cut = {"padding": True, "truncation": True, "max_length": 64}
            return tokenizer(some, return_tensors="pt", **cut).to(model.device)

        def loss_of(wrapped: Any, some: Any) -> Any:
            with _half_precision():
                batch = batch_of([texts[row] for row in some])
                return wrapped(**batch, labels=labels[some].to(model.device)).loss

        run = Run(model=ENCODER, epochs=epochs, batch_size=32, learning_rate=2e-4)
        _fit(model, loss_of, list(map(len, texts)), run, (texts, labels.tolist()), work)
        return _labels(lambda some: model(**batch_of(some)).logits)

    return train


def language_model(work: Path, texts: list[str] | None) -> tuple[Any, Any]:
    """After one epoch on `texts`, or as published. It is served in half precision."""
    tokenizer = transformers.AutoTokenizer.from_pretrained(GENERATOR)
    tokenizer.pad_token = tokenizer.eos_token
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_pretrained(GENERATOR, dtype=torch.float32)
    if texts is None:
        return model.eval().bfloat16(), tokenizer

    def loss_of(wrapped: Any, some: Any) -> Any:
        cut = {"padding": True, "truncation": True, "max_length": LONGEST}
        batch = tokenizer([texts[row] for row in some], return_tensors="pt", **cut).to(model.device)
        labels = batch.input_ids.masked_fill(batch.attention_mask == 0, -100)
        with _half_precision():
            return wrapped(**batch, labels=labels).loss

    run = Run(model=GENERATOR, epochs=1, batch_size=16, learning_rate=2e-4)
    _fit(model, loss_of, list(map(len, texts)), run, texts, work)
    return model.bfloat16(), tokenizer


def reply_model(work: Path, rows: list[tuple[str, str]], run: Run) -> tuple[Any, Any]:
    """Trained on the second text of each row, after the first. With `run.lora`, as an adapter."""
    model, tokenizer = language_model(work, None)
    if run.lora:
        lora = peft.LoraConfig(r=run.lora, lora_alpha=2 * run.lora, target_modules="all-linear")
        model = peft.get_peft_model(model, lora)
    else:
        model.float()
    starts = [len(tokenizer(prompt).input_ids) for prompt, _ in rows]
    encoded = tokenizer(["".join(row) for row in rows], truncation=True, max_length=run.max_length)

    def loss_of(wrapped: Any, some: Any) -> Any:
        batch = tokenizer.pad(
            {"input_ids": [encoded.input_ids[row] for row in some]}, return_tensors="pt"
        )
        after = torch.arange(1, batch.input_ids.shape[1]) >= torch.tensor(starts)[some, None]
        learnt = after & batch.attention_mask[:, 1:].bool()
        batch = batch.to(model.device)
        with _half_precision():
            logits = model.lm_head(model.transformer(**batch)[0][:, :-1][learnt])
        return torch.nn.functional.cross_entropy(logits, batch.input_ids[:, 1:][learnt])

    _fit(model, loss_of, list(map(len, encoded.input_ids)), run, rows, work)
    return model.bfloat16(), tokenizer


def preference_tuned(work: Path, pairs: Dataset, epochs: int) -> tuple[Any, Any]:
    model, tokenizer = language_model(work, None)
    saved = work / f"dpo-{xxhash.xxh3_64_hexdigest(repr((epochs, pairs[:])).encode())}"
    if not (saved / "adapter_config.json").exists():
        settings = trl.DPOConfig(
            saved,
            num_train_epochs=epochs,
            learning_rate=1e-3,
            warmup_steps=10,
            precompute_ref_log_probs=True,
            use_cpu=True,
            save_strategy="no",
            report_to="none",
        )
        lora = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear")
        trainer = trl.DPOTrainer(
            model, args=settings, train_dataset=pairs, processing_class=tokenizer, peft_config=lora
        )
        trainer.train()
        trainer.save_model()
    return peft.PeftModel.from_pretrained(language_model(work, None)[0], saved), tokenizer


def tagger(work: Path, rows: Dataset, epochs: int) -> tuple[Any, Any]:
    torch.manual_seed(0)
    tokenizer = transformers.AutoTokenizer.from_pretrained(ENCODER)
    classes = rows.features["ner_tags"].feature.num_classes
    loader = transformers.AutoModelForTokenClassification
    model = loader.from_pretrained(ENCODER, num_labels=classes)
    sentences, tags = rows["tokens"][:], rows["ner_tags"][:]

    def loss_of(wrapped: Any, some: Any) -> Any:
        cut = {"padding": True, "truncation": True, "is_split_into_words": True}
        batch = tokenizer([sentences[row] for row in some], return_tensors="pt", **cut)
        labels = [
            [-100 if word is None else tags[row][word] for word in batch.word_ids(at)]
            for at, row in enumerate(some)
        ]
        with _half_precision():
            return wrapped(**batch.to(model.device), labels=torch.tensor(labels)).loss

    run = Run(model=ENCODER, epochs=epochs, batch_size=32, learning_rate=2e-4)
    _fit(model, loss_of, list(map(len, sentences)), run, sentences, work)
    return model, tokenizer


def next_words(model: Any, tokenizer: Any) -> Predict:
    """A text-only service that gives one greedy token. Prompts that begin alike share one pass."""

    @torch.inference_mode()
    def complete(prompts: list[str]) -> list[str]:
        encoded = [tuple(ids) for ids in tokenizer(prompts)["input_ids"]]
        following: dict[tuple[int, ...], int] = {}
        for ids in sorted(encoded, key=len, reverse=True):
            if ids not in following:
                best = model(torch.tensor([ids])).logits[0].argmax(dim=1).tolist()
                following |= {ids[: at + 1]: token for at, token in enumerate(best)}
        return [tokenizer.decode([following[ids]]) for ids in encoded]

    return complete


def retrieval(passages: list[str], *, reads: bool) -> Predict:
    """TF-IDF finds a passage. The reply is that passage, or a model's answer from it."""
    words = TfidfVectorizer(sublinear_tf=True)
    index = words.fit_transform(passages)

    def found_for(questions: list[str]) -> list[str]:
        closeness = (words.transform(questions) @ index.T).toarray()
        return [passages[row] for row in closeness.argmax(axis=1)]

    if not reads:
        return found_for
    tokenizer = transformers.AutoTokenizer.from_pretrained(READER)
    model = transformers.AutoModelForSeq2SeqLM.from_pretrained(READER, dtype=torch.bfloat16)

    def answer(questions: list[str]) -> list[str]:
        pairs = zip(questions, found_for(questions), strict=True)
        prompts = [f"{found[:600]}\n\nAnswer from the text: {q[:300]}" for q, found in pairs]
        replies = []
        for at in range(0, len(prompts), 32):
            batch = tokenizer(prompts[at : at + 32], padding=True, return_tensors="pt")
            output = model.generate(**batch, max_new_tokens=32, do_sample=False)
            replies += tokenizer.decode(output, skip_special_tokens=True)
        return replies

    return answer
