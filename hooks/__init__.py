"""What a host runs: payload -> dialect -> neutral event -> decision -> dialect -> reply.

Modules on the path of a tool call keep clear of `typing`, `dataclasses`, `pathlib` and
`subprocess`: each costs up to a whole interpreter start. docs/architecture.md has the rules.
"""
