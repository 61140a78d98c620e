"""Find the routes that a server has, and how its model answers, with queries that carry no mark."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from PIL import Image

from dip_hf.common.errors import DipError, Remedy
from dip_hf.media.reasoning import reply_in, shows_reasoning
from dip_hf.suspects.base import A_TEMPLATE, NOT_A_TABLE_MODEL
from dip_hf.suspects.hosted.classifying import Inference, Predict
from dip_hf.suspects.hosted.connection import Failure
from dip_hf.suspects.hosted.route import Route, Wishes
from dip_hf.suspects.hosted.scoring import ChatPrompt, Echo, Forced, ForcedChat
from dip_hf.suspects.hosted.session import Session, Spent, patiently
from dip_hf.suspects.hosted.writing import (
    NO_CHANCES,
    Chat,
    Completions,
    OllamaRaw,
    Responses,
    Writing,
    goes_on,
)
from dip_hf.tasks.requests import (
    Classify,
    Compare,
    Generate,
    NextToken,
    Prompt,
    Request,
    ScoreText,
)

OPENING, QUESTION = "The river runs through the town and down to the", "What colour is the sky?"
GREY = Image.new("RGB", (64, 64), "grey")
# Enough to see reasoning end whose start has no tag.
TOKENS_FOR_A_LOOK = 384
NO_SUCH_ROUTE = (404, 405, 501)
_NEW_SENTENCE = re.compile(r"\s*[A-Z][a-z']*,?( [a-z']+){3}")
ANSWERS_AS_A_CHAT = (
    "the key's queries are texts to go on from, and the endpoint answers an unmarked one as a chat "
    "would. It needs a /completions route without a template, or the model's weights"
)


class Finder:
    """Each route is tried once, and keeps what it has learnt."""

    def __init__(self, session: Session, path: str, wishes: Wishes) -> None:
        self.session, self.wishes, self.path = session, wishes, path.rstrip("/")
        paths = (Chat.path, Completions.path, Responses.path)
        self.named = next((each for each in paths if self.path.endswith(each)), "")
        self.bases = [self.path.removesuffix(self.named)] if self.path else ["/v1", ""]
        self.tried: dict[tuple[type, type], Route | None] = {}
        self.failures: list[Failure] = []
        self.doubt: str | None = None

    async def routes_for(self, like: Request) -> list[Route]:
        """Those that work for such requests: one, or one for bare prompts and one for chats."""
        if not isinstance(like, Prompt | ScoreText | Compare):
            return await self._classifying(like)
        if not self.wishes.model:
            raise DipError(
                "An OpenAI-compatible endpoint needs the model's name.", Remedy("model", "NAME")
            )
        if not isinstance(like, Prompt):
            return await self._scoring(like.form)
        chat = await self._chat(like) if like.form != "text" else None
        pictured = like.picture is not None
        bare = None if pictured or (chat and like.form == "chat") else await self._bare(like)
        if like.form == "text" and not (bare or goes_on(like)):
            chat = await self._chat(like)
        return [route for route in (bare, chat) if route]

    def give_up(self) -> Failure:
        """Why no route works. Raises what no retry could mend."""
        told = [each for each in self.failures if each.status not in NO_SUCH_ROUTE]
        if any(str(each) == NO_CHANCES for each in told):
            raise DipError(NO_CHANCES)
        if self.failures and not told:
            raise DipError(f"The endpoint has no such route or model: {self.failures[0]}")
        if told and told[0].status == 403:
            raise self.session.refusal(told[0])
        return told[0] if told else Failure("it has no route for these queries")

    async def _working[Kind: Route](
        self, kind: type[Kind], probe: Request, bases: Sequence[str] = ()
    ) -> Kind | None:
        if not bases and self.named not in ("", kind.path):
            return None
        if (name := (kind, type(probe))) not in self.tried:
            self.tried[name] = None
            for base in bases or self.bases:
                if await self._works(route := kind(self.session.post, base, self.wishes), probe):
                    self.tried[name], self.bases = route, self.bases if bases else [base]
                    break
        return found if isinstance(found := self.tried[name], kind) else None

    async def _works(self, route: Route, probe: Request) -> bool:
        if any(each.unreachable or isinstance(each, Spent) for each in self.failures):
            return False
        try:
            if isinstance(route, Writing) and isinstance(probe, Prompt):
                await self._look_at(route, probe)
            else:
                await patiently(route.answer, probe)
        except Failure as failure:
            self.failures.append(failure)
            return False
        return True

    async def _look_at(self, route: Writing, probe: Prompt) -> None:
        is_soft = isinstance(probe, NextToken)
        plain = Generate(probe.input, probe.form, picture=probe.picture)
        said = await patiently(route.said, plain, TOKENS_FOR_A_LOOK if route.is_chat else 8)
        hidden = said.is_cut and not said.text.strip() and route.is_chat
        route.reasons = said.reasoned or shows_reasoning(said.text) or hidden
        route.ends_by_tag = shows_reasoning(said.text) and reply_in(said.text) is not None
        if route.reasons and type(route) is Chat and not probe.reasons:
            await self._try_without_reasoning(route, plain)
        if is_soft:
            await patiently(route.answer, probe)
        if probe.input == OPENING and route.is_chat:
            is_reply = route.reasons or _NEW_SENTENCE.match(said.text)
            self.doubt = ANSWERS_AS_A_CHAT if is_reply else None

    async def _try_without_reasoning(self, route: Chat, probe: Prompt) -> None:
        """Rows without reasoning were trained after an empty one, which a template can write."""
        route.skips_reasoning = True
        with suppress(Failure):
            said = await patiently(route.said, probe, TOKENS_FOR_A_LOOK)
            if said.text.strip() and not (said.reasoned or shows_reasoning(said.text)):
                route.reasons = route.ends_by_tag = False
                return
        route.skips_reasoning = False

    async def _chat(self, like: Prompt) -> Route | None:
        asked: Any = OPENING if like.form == "text" else QUESTION
        if not isinstance(like.input, str):
            system = [turn for turn in like.input if turn["role"] == "system"]
            asked = [*system, {"role": "user", "content": QUESTION}]
        probe = replace(like, input=asked, picture=None if like.picture is None else GREY)
        return await self._working(Chat, probe) or await self._working(Responses, probe)

    async def _bare(self, like: Prompt) -> Writing | None:
        route = await self._working(Completions, Generate(OPENING, "text"))
        probe = replace(like, input=OPENING)
        if route and route.server == "Ollama":
            return await self._working(OllamaRaw, probe, [route.base.removesuffix("/v1")]) or route
        return route and await self._working(Completions, probe)

    async def _scoring(self, form: str) -> list[Route]:
        probe = ScoreText({}, QUESTION, OPENING, "chat")
        bare: Route | None = await self._working(Echo, probe)
        chat: Route | None = None
        if bare and form != "text":
            chat = await self._working(ChatPrompt, probe)
        elif not bare and (text := await self._bare(Generate("", "text"))):
            root = [text.base.removesuffix("/v1")]
            if text.server == "llama.cpp" and (bare := await self._working(Forced, probe, root)):
                chat = await self._working(ForcedChat, probe, root) if form != "text" else None
        return [chat] if chat and form == "chat" else [route for route in (bare, chat) if route]

    async def _classifying(self, like: Request) -> list[Route]:
        if not isinstance(like, Classify) or isinstance(like.input, dict):
            raise DipError(NOT_A_TABLE_MODEL)
        if self.named or self.path.endswith(("/v1", "/openai")):
            raise DipError(
                "The key is for labelled data, and this endpoint generates text.",
                A_TEMPLATE,
            )
        texts: dict[type, object] = {str: OPENING, tuple: (OPENING, QUESTION)}
        item = texts.get(type(like.input), GREY)
        probe, path = replace(like, input=item), self.session.connection.url.path
        route: Route | None = await self._working(Inference, probe, [path])
        if item is not GREY:
            route = route or await self._working(Predict, probe, [path, f"{self.path}/predict"])
        return [route] if route else []
