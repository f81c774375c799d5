import pytest

from searoom import Agent, SearoomError
from searoom.harness import Skills, project_instructions
from searoom.testing import FunctionModel, call
from tests.harness.support import use

SKILL = "---\nname: pdf-forms\ndescription: Use when: a café's form is a PDF.\n---\n\nFill it in.\n"


def write(path, text=SKILL, encoding="utf-8"):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text.encode(encoding))


@pytest.mark.parametrize(
    ("name", "encoding", "end"),
    [("SKILL.md", "utf-8", "\n"), ("SKILL.md", "utf-8-sig", "\r\n"), ("skill.md", "utf-16", "\r\n")],
)
async def test_only_a_skills_description_is_sent_until_it_is_loaded(root, name, encoding, end):
    write(root / "pdf-forms" / name, SKILL.replace("\n", end), encoding)
    run = await Agent(FunctionModel(lambda request: request.system), middleware=[Skills(root)]).run("go")
    assert "- pdf-forms: Use when: a café's form is a PDF." in run.output and "Fill" not in run.output
    assert (
        await use([], call("load_skill", name="pdf-forms"), middleware=[Skills(root)])
    ).result == "Fill it in."


async def test_a_hash_in_a_description_starts_no_comment(root):
    write(root / "post/SKILL.md", "---\nname: post\ndescription: Post in #general when asked.\n---\n")
    run = await Agent(FunctionModel(lambda request: request.system), middleware=[Skills(root)]).run("go")
    assert run.output.endswith("- post: Post in #general when asked.")


async def test_a_skills_other_files_can_be_read_and_nothing_beyond_them(root):
    write(root / "pdf-forms/SKILL.md")
    write(root / "pdf-forms/references/fields.md", "Fields.")
    write(root / "secret", "hush")
    (root / "pdf-forms/link").symlink_to(root / "secret")

    async def load(name="pdf-forms", **args):
        return (await use([], call("load_skill", name=name, **args), middleware=[Skills(root)])).result

    assert "references/fields.md" in await load()
    assert await load(file="references/fields.md") == "Fields."
    assert 'Did you mean "pdf-forms"?' in await load("pdf-form")
    for file in ("../secret", "link", str(root / "secret")):
        assert "has no file" in await load(file=file)


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("No header", "must start with"),
        ("---\nname: a\n", "must start with"),
        ("---\nname: a\ndescription: [\n---\n", r"line \d: the header is not YAML"),
        ("---\n- a\n---\n", "needs a `name:`"),
        ("---\nname: a b\ndescription: d\n---\n", "needs a `name:`"),
        ("---\nname: a\n---\n", "needs a `description:`"),
        ("---\nname: \x1b[1ma\n---\n", "special characters"),
        ("PK\x03\x04\0", "not text"),
        pytest.param("x" * 1_000_001, "larger than", id="huge"),
        (SKILL, "both called"),
    ],
)
def test_a_broken_skill_is_named(root, caplog, text, error):
    write(root / "a/SKILL.md")
    write(root / "broken/SKILL.md", text)
    with pytest.raises(SearoomError, match=f"broken/SKILL.md.*{error}"):
        Skills(root)
    assert list(Skills(root, strict=False)._skills) == ["pdf-forms"] and "broken" in caplog.text


def test_instructions_come_from_the_top_of_the_repository_down(root):
    write(root.parent / "AGENTS.md", "Not ours.")
    write(root / ".git/HEAD", "")
    write(root / "AGENTS.md", "Use tabs.\r\n", "utf-16")
    write(root / "web/agents.md", "Use spaces.")
    assert (
        project_instructions(root / "web") == "From ../AGENTS.md:\nUse tabs.\n\nFrom agents.md:\nUse spaces."
    )


def test_instructions_are_not_read_through_a_link_to_other_files(root):
    write(root / ".env", "hush")
    (root / "AGENTS.md").symlink_to(".env")
    with pytest.raises(SearoomError, match="is a link"):
        project_instructions(root)
