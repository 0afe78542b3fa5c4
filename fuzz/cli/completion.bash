# shellcheck shell=bash
eval "$(opdrift completion)"
