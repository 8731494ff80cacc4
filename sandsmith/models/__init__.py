"""The built-in model providers."""

from collections.abc import Mapping

from sandsmith.core.component import Factory, hookimpl, install_command

# Prefixes that lead to LangChain by themselves. `langchain:PROVIDER:MODEL` reaches any other.
LANGCHAIN_PREFIXES = (
    "anthropic",
    "azure_ai",
    "azure_openai",
    "bedrock",
    "bedrock_converse",
    "cohere",
    "deepseek",
    "fireworks",
    "google_anthropic_vertex",
    "google_genai",
    "google_vertexai",
    "groq",
    "huggingface",
    "ibm",
    "mistralai",
    "nvidia",
    "openai",
    "openrouter",
    "perplexity",
    "together",
    "upstage",
    "xai",
)


@hookimpl
def sandsmith_model_providers() -> Mapping[str, Factory]:
    return {
        "docker-model-runner": Factory(
            "sandsmith.models.docker_model_runner:DockerModelRunner",
            summary="Docker Model Runner, at DMR_BASE_URL or on this machine",
        ),
        "embedded": Factory(
            "sandsmith.models.embedded.provider:Embedded",
            summary="A model run on this machine by llama.cpp, with no server to set up",
            requires=("xllamacpp", "gguf", "huggingface_hub"),
            install=install_command("embedded"),
        ),
        "langchain": Factory(
            "sandsmith.models.langchain_chat:LangChainChat",
            summary="Any provider that LangChain knows, such as anthropic:MODEL or openai:MODEL",
        ),
        "ollama": Factory(
            "sandsmith.models.ollama:Ollama", summary="Ollama, at OLLAMA_HOST or on this machine"
        ),
        "openai-compatible": Factory(
            "sandsmith.models.openai_compatible:OpenAICompatible",
            summary="llama.cpp, vLLM, LM Studio or a hosted API, at llm.base_url",
        ),
        "scripted": Factory(
            "sandsmith.models.scripted:Scripted", summary="Replays prepared replies, for tests"
        ),
    }
