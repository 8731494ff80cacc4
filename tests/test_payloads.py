import pytest

import sandsmith
from sandsmith.payloads.calling import call


@pytest.mark.anyio
async def test_a_module_is_called_with_its_imports_and_leaves_no_trace():
    async with sandsmith.open_async_sandbox("subprocess") as box:
        look = "import os; sorted(globals()), os.listdir()"
        before = await box.run(look)
        for text, expected in (("TRUE", "True"), ("'''\n\\", None)):
            arguments = {"text": text, "kind": "boolean", "default": None}
            result = await call(box, "sandsmith.payloads.script:from_text", arguments)
            assert result.value == expected
        assert result.error.type == "ValueError"
        assert "is not a value of type boolean" in result.error.message
        assert (await box.run(look)).value == before.value
