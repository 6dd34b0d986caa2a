"""Recognises values that are known only when Terraform runs, without importing cdktf."""

TOKEN_START = "${TfToken["


def is_unresolved(text: str) -> bool:
    return TOKEN_START in text
