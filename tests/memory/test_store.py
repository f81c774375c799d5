import json
import random
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from importlib.util import find_spec

import pytest

from searoom import Runtime
from searoom.core.errors import ModelError, NotFound, UsageError
from searoom.memory import LocalEmbedder, Memories, MemoryEntry, ProviderEmbedder, vectors, words
from searoom.memory.embedders import MINILM
from tests.support import needs


class Senses:
    """Words of one sense share an axis."""

    def __init__(self, name="senses", groups=("dog puppy", "car vehicle", "tea drink")):
        self.name, self.groups, self.texts = name, groups, []

    async def __call__(self, texts):
        self.texts += texts
        return [
            [float(any(word in text for word in group.split())) for group in self.groups] for text in texts
        ]


async def texts(memories, query, limit=10):
    return [fact.text for fact in await memories.search(query, limit=limit)]


@pytest.fixture
async def journal(store):
    async with Runtime(store) as rt:
        yield rt.journal


async def check_word_search(journal):
    ann = Memories(journal, "ann", "a")
    await ann.add(
        MemoryEntry("I hate annual fees"),
        MemoryEntry("The fee was low"),
        MemoryEntry("I live in Oslo", topic="home"),
    )
    await ann.add(MemoryEntry("I moved to Bergen", topic="Home"))
    await Memories(journal, "bob", "a").add(MemoryEntry("annual fee"))
    await Memories(journal, "ann", "b").add(MemoryEntry("annual fee"))
    assert await texts(ann, "What about an ANNUAL fee?") == ["I hate annual fees", "The fee was low"]
    assert await texts(ann, "Oslo or Bergen") == ["I moved to Bergen"]
    assert [fact.superseded_by for fact in await ann.latest(limit=2, superseded=True)] == [None, 4]


async def test_full_text_search_stems_ranks_and_keeps_to_its_scope(journal):
    await check_word_search(journal)


async def test_search_works_without_fts5_and_the_index_catches_up_later(sqlite_url, monkeypatch):
    async def missing(db):
        return False

    async with Runtime(sqlite_url) as rt:
        await Memories(rt.journal, "ann", "a").search("anything")
    with monkeypatch.context() as patch:
        patch.setattr(words, "_has_fts5", missing)
        async with Runtime(sqlite_url) as rt:
            await check_word_search(rt.journal)
    async with Runtime(sqlite_url) as rt:
        assert await texts(Memories(rt.journal, "ann", "a"), "Bergen") == ["I moved to Bergen"]


async def test_a_query_is_only_ever_text(journal):
    ann = Memories(journal, "ann", "a")
    await ann.add(MemoryEntry("café 100% \0 \ud800"))
    for query in (
        '" OR scope:* --',
        "NEAR(x y) NOT",
        "'; DROP TABLE memories",
        "%_",
        "\0\ud800",
        "",
        "aᦰb x²y",
        "z " * 99_999,
    ):
        assert await texts(ann, query) == []
    await ann.add(MemoryEntry("我不想要年费"), MemoryEntry("मुझे चाय पसंद है"), MemoryEntry("Running shoes"))
    for query in ("CAFE", "年费是多少", "चाय", "run"):
        assert len(await texts(ann, query)) == 1


async def test_an_old_memory_with_only_common_words_is_found(journal, monkeypatch):
    monkeypatch.setattr(words, "COMMON", 5)
    ann = Memories(journal, "ann", "a")
    await ann.add(
        MemoryEntry("red boat"), *(MemoryEntry(f"{word} {n}") for n in range(9) for word in ("red", "boat"))
    )
    assert await texts(ann, "red boat", 1) == ["red boat"]


async def test_a_fact_that_arrives_late_does_not_supersede_a_newer_one(journal):
    ann = Memories(journal, "ann", "a")
    await ann.add(MemoryEntry("Bergen", topic="home"), MemoryEntry("Oslo", topic="home", created=1.0))
    assert [fact.text for fact in await ann.latest()] == ["Bergen"]


async def test_nobody_can_supersede_or_delete_anothers_memory(journal):
    ann, bob = Memories(journal, "ann", "a"), Memories(journal, "bob", "a")
    [_, fact] = await ann.add(MemoryEntry("Oslo", topic="home"), MemoryEntry("Bergen", topic="home"))
    await bob.add(MemoryEntry("Paris", topic="home", replaces=[fact.id]))
    with pytest.raises(NotFound):
        await bob.delete(fact.id)
    assert await texts(ann, "Bergen") == ["Bergen"]
    await ann.delete(fact.id)
    assert await ann.latest(superseded=True) == []


async def check_meaning(journal):
    ann = Memories(journal, "ann", "a", embedder=Senses())
    [dog, *_] = await ann.add(MemoryEntry("my dog"), MemoryEntry("my car"), MemoryEntry("puppy food"))
    await Memories(journal, "bob", "a", embedder=Senses()).add(MemoryEntry("his dog"))
    assert await texts(ann, "puppy") == ["puppy food", "my dog"]

    changed = Senses("other", ("tea drink", "dog puppy", "car vehicle"))
    ann = Memories(journal, "ann", "a", embedder=changed)
    assert await texts(ann, "vehicle") == ["my car"] and len(changed.texts) == 4
    assert await ann.reindex() == 0
    await ann.delete(dog.id)
    assert await texts(ann, "puppy") == ["puppy food"]


async def test_meaning_joins_words_and_a_change_of_model_is_reindexed(journal):
    await check_meaning(journal)


async def test_the_same_holds_with_pgvector(postgres_url):
    async with Runtime(postgres_url) as rt:
        db = rt.journal.db
        needs(
            await db.execute("SELECT 1 FROM pg_available_extensions WHERE name = 'vector'"), "needs pgvector"
        )
        await db.execute("CREATE EXTENSION IF NOT EXISTS vector")
        await check_meaning(rt.journal)
        assert await db.execute("SELECT count(*) FROM memory_pgvector") == [(2,)]


async def test_a_large_scope_sees_what_another_process_adds_and_deletes(sqlite_url, monkeypatch):
    class Noise:
        name = "noise"

        async def __call__(self, texts):
            return [[random.Random(f"{text[1:]}/{n}").gauss() for n in range(70)] for text in texts]

    monkeypatch.setattr(vectors, "CANDIDATES", 5)
    async with Runtime(sqlite_url) as one, Runtime(sqlite_url) as two:
        reader, writer = (Memories(rt.journal, "ann", "a", embedder=Noise()) for rt in (one, two))
        facts = await writer.add(*(MemoryEntry(f"m{n}") for n in range(40)))
        assert await texts(reader, "q7", 1) == ["m7"]
        await writer.add(MemoryEntry("m99"))
        await writer.delete(facts[7].id)
        assert await texts(reader, "q99", 1) == ["m99"] and "m7" not in await texts(reader, "q7")


async def test_the_local_model_finds_a_paraphrase():
    from huggingface_hub import try_to_load_from_cache

    needs(try_to_load_from_cache(MINILM, "onnx/model.onnx"), f"{MINILM} has not been downloaded")
    async with Runtime() as rt:
        ann = Memories(rt.journal, "ann", "a", embedder=LocalEmbedder())
        await ann.add(
            MemoryEntry("I am vegetarian"),
            MemoryEntry("I never want an annual fee"),
            MemoryEntry("I own a kayak"),
        )
        assert await texts(ann, "yearly charges", 1) == ["I never want an annual fee"]


async def test_a_folder_with_no_model_is_named(tmp_path):
    with pytest.raises(ModelError, match="tokenizer.json"):
        await LocalEmbedder(tmp_path)(["a"])


async def test_a_providers_vectors_are_put_in_order_and_its_errors_hold_no_key():
    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            asked = json.loads(self.rfile.read(int(self.headers["content-length"])))
            data = [{"index": n, "embedding": [len(text), 1]} for n, text in enumerate(asked["input"])]
            good = asked["model"] == "good"
            self.send_response(200 if good else 401)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(
                json.dumps({"data": data[::-1]} if good else {"error": "bad opensesame"}).encode()
            )

    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/v1"
        try:
            assert await ProviderEmbedder("good", base_url=url)(["a", "bcd"]) == [[1, 1], [3, 1]]
            with pytest.raises(ModelError, match="401") as caught:
                await ProviderEmbedder("bad", base_url=url, api_key="opensesame")(["a"])
        finally:
            server.shutdown()
    assert "opensesame" not in str(caught.value)


@pytest.mark.parametrize("args", [(" ",), ("x" * 1001,), ("x", "whim")])
def test_a_bad_fact_is_refused(args):
    with pytest.raises(UsageError):
        MemoryEntry(*args)


async def test_the_switch_that_forbids_models_covers_a_providers_embeddings(monkeypatch):
    needs(find_spec("numpy"), "needs the embeddings extra")
    monkeypatch.setenv("SEAROOM_FORBID_MODELS", "1")
    with pytest.raises(UsageError, match="SEAROOM_FORBID_MODELS"):
        await ProviderEmbedder("m", base_url="unused")(["text"])
