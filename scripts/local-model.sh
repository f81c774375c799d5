#!/usr/bin/env bash
# Runs SmolLM2-1.7B-Instruct on this machine's CPU, as the Searoom model "ollama:smol".
#
#   scripts/local-model.sh            serve it until Ctrl-C
#   scripts/local-model.sh COMMAND    serve it for as long as COMMAND runs, and exit as COMMAND does
#
# A server that already listens is used, and left running. Otherwise this starts Ollama: the one on the
# PATH, or else conda-forge's, through micromamba. The first run fetches the weights from Hugging Face and
# converts them, which takes a few minutes and about 15 GB in LOCAL_MODEL_HOME. LOCAL_MODEL_PORT moves it.
set -euo pipefail

cache=${LOCAL_MODEL_HOME:-$HOME/.cache/searoom-local-model}
python=${PYTHON:-python3}
export OLLAMA_HOST=127.0.0.1:${LOCAL_MODEL_PORT:-11434}
server=

fail() { echo "local-model: $*" >&2; exit 1; }

# Prints the names of the server's models, and fails if nothing listens.
models() {
  "$python" - 2>/dev/null <<'PY'
import json, os, urllib.request
direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
for model in json.load(direct.open(f"http://{os.environ['OLLAMA_HOST']}/api/tags", timeout=10))["models"]:
    print(model["name"])
PY
}

find_ollama() {
  PATH=$cache/ollama/bin:$PATH
  command -v ollama >/dev/null && return
  command -v micromamba >/dev/null || fail "install Ollama (https://ollama.com) or micromamba, and try again."
  # Pinned because 0.24 cannot load this model.
  micromamba create --yes --quiet --prefix "$cache/ollama" --channel conda-forge 'ollama=0.20.7=cpu*'
}

start_server() {
  find_ollama
  OLLAMA_MODELS=$cache/models OLLAMA_NO_CLOUD=1 OLLAMA_KEEP_ALIVE=1h ollama serve >"$cache/server.log" 2>&1 &
  server=$!
  trap 'kill "$server" 2>/dev/null || true' EXIT
  until models >/dev/null; do
    kill -0 "$server" 2>/dev/null || fail "Ollama stopped. See $cache/server.log."
    sleep 1
  done
}

build_model() (
  find_ollama
  cd "$cache"
  echo "Building the model, which is only done once. The log is $cache/build.log."
  exec >build.log 2>&1
  "$python" -m venv tools
  tools/bin/pip install huggingface_hub gguf
  tools/bin/hf download HuggingFaceTB/SmolLM2-1.7B-Instruct --local-dir weights \
    config.json generation_config.json model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json
  echo "FROM ./weights" >Modelfile
  ollama create smol-imported --quantize q8_0 --file Modelfile
  # Ollama guesses the wrong pre-tokenizer on import, and the model then garbles JSON.
  imported=$(ollama show smol-imported --modelfile | awk '/^FROM /{print substr($0, 6)}')
  tools/bin/gguf-new-metadata --force --pre-tokenizer smollm "$imported" smol.gguf
  # Ollama only accepts tools for a model whose template says where they go.
  cat >Modelfile <<'MODELFILE'
FROM ./smol.gguf
PARAMETER num_thread 1
PARAMETER stop <|im_end|>
PARAMETER stop <|im_start|>
TEMPLATE """{{ if or .System .Tools }}<|im_start|>system
{{ .System }}{{ if .Tools }}
These functions are available:
<tools>{{ .Tools }}</tools>

A reply that uses one is this and nothing else:
<tool_call>[{"name": "function_name", "arguments": {"parameter": "value"}}]</tool_call>{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}{{ if eq .Role "assistant" }}<|im_start|>assistant
{{ .Content }}{{ if .ToolCalls }}<tool_call>[{{ range $n, $call := .ToolCalls }}{{ if $n }}, {{ end }}{"name": "{{ $call.Function.Name }}", "arguments": {{ $call.Function.Arguments }}}{{ end }}]</tool_call>{{ end }}<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>user
{{ .Content }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
MODELFILE
  ollama create smol --file Modelfile
  ollama rm smol-imported
  rm -rf weights smol.gguf tools
)

mkdir -p "$cache"
models >/dev/null || start_server
grep -q '^smol:' <<<"$(models)" || build_model
echo "ready: ollama:smol at http://$OLLAMA_HOST"
if [ $# -gt 0 ]; then
  "$@"
elif [ -n "$server" ]; then
  wait "$server"
fi
