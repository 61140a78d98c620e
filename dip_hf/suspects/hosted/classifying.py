"""Routes of classifiers: Hugging Face's inference format, and Text Embeddings Inference."""

from abc import abstractmethod

from PIL import Image

from dip_hf.common.errors import DipError
from dip_hf.media import images
from dip_hf.suspects.base import plain_answer
from dip_hf.suspects.hosted.route import Fields, Route
from dip_hf.tasks.base import Answer
from dip_hf.tasks.requests import Classify


class Classifying(Route):
    path = ""

    @abstractmethod
    def fields(self, request: Classify) -> Fields: ...

    async def answer(self, request: Classify) -> Answer:
        labels = await self.send(lambda: self.fields(request))
        labels = [labels] if isinstance(labels, dict) else labels
        labels = labels[0] if isinstance(labels[0], list) else labels
        scores = {str(each["label"]): float(each["score"]) for each in labels}
        if len(scores) == 1 and request.needs_scores:
            raise DipError("The key is in soft mode, and the endpoint gives its top label only.")
        return plain_answer(scores)


class Inference(Classifying):
    """`InferenceClient` would send the user's stored Hub token to any URL, and keeps only the
    first label of the flat list that a dedicated endpoint returns."""

    def fields(self, request: Classify) -> Fields:
        item = request.input
        if isinstance(item, Image.Image):
            item = images.as_base64(item)
        elif not isinstance(item, str):
            item = {"text": item[0], "text_pair": item[1]}
        # Without top_k, a server gives only its first label or first five.
        settings: Fields = {"top_k": len(request.classes) or 1}
        settings |= {"function_to_apply": "none"} if not request.classes else {}
        # TEI takes a single text in this form too, and reads only these two settings.
        more = (
            {"truncate": True, "raw_scores": not request.classes} if item is request.input else {}
        )
        return {"inputs": item, "parameters": settings} | more


class Predict(Classifying):
    def fields(self, request: Classify) -> Fields:
        return {"inputs": request.input, "truncate": True, "raw_scores": not request.classes}
