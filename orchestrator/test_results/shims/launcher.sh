#!/bin/sh
# Starts a program for go, for cargo or in Python's place, by the name under which it is called.
# A record is made of parts with a NUL line between them. The last two are the output and exit code.
_shims=${0%/bin/*}

# begin RUNNER: fails if the run is not to be recorded.
begin() {
    _record=$(mktemp "$_shims/runs/$1.XXXXXXXX" 2>/dev/null) || return
    [ -z "$AGENTGUARD_IN_TEST" ] || { mv "$_record" "$_record.nested"; return 1; }
    export AGENTGUARD_IN_TEST=1
}

part() { { "$@"; printf '\n\0\n'; } >>"$_record" 2>/dev/null </dev/null; }

# finish FILTER COMMAND...: runs the command, and exits as it did.
# A server that a test leaves behind holds the pipe open, so the wait for its end is bounded.
finish() {
    _filter=$1 _note=$_shims/${_record##*/} _waits=0
    shift
    { ("$@"); echo $? >"$_note.code"; } | copy
    read -r _code <"$_note.code"
    while [ ! -e "$_note.copied" ] && [ $((_waits += 1)) -le 300 ]; do sleep 0.01; done
    printf '\n\0\n%s\n' "$_code" >>"$_record"
    exit "${_code:-1}"
}

copy() {
    exec 3<&0
    { tee -a "$_record" <&3 | $_filter; : >"$_note.copied"; } &
}

# go gives a test program one stream for both, and their order must hold.
merged() { exec "$@" 2>&1; }

not_verbose() { grep -a --line-buffered -vE '^(=== (RUN|PAUSE|CONT|NAME) | *--- (PASS|SKIP): )'; }

case ${0##*/} in
go-test)
    # What go would have used for another platform. `go run` comes this way too.
    _other=$(command -v "go_${GOOS}_${GOARCH}_exec") && exec "$_other" "$@"
    case $1 in *.test) ;; *) exec "$@" ;; esac
    case " $* " in *" -test.list"* | *" -test.fuzz="*) exec "$@" ;; esac
    begin go || exec "$@"
    part printf %s "$(pwd -P)"
    part grep -hE '^func (Test|Example|Fuzz)' ./*_test.go
    case " $* " in *" -test.v=false "*) exec "$@" ;; *" -test.v"[\ =]*) finish cat merged "$@" ;; esac
    _program=$1
    shift
    finish not_verbose merged "$_program" -test.v=true "$@"
    ;;
cargo-test)
    # `cargo run`, single doctests and nextest come this way too.
    case $1 in */deps/*) ;; *) exec "$@" ;; esac
    case " $* " in *" --list "* | *" --bench "* | *" --help "* | *" -h "*) exec "$@" ;; esac
    [ -z "$NEXTEST" ] && begin cargo || exec "$@"
    part echo "$CARGO_PKG_NAME ${1##*/}"
    # Only the standard harness is known to list its tests without running them.
    if grep -q RUST_TEST_NOCAPTURE "$1"; then _list=; else _list=true; fi
    part $_list "$@" --list
    part $_list "$1" --list --ignored
    finish cat "$@"
    ;;
cargo-doctest)
    _rustdoc=${CARGO%/*}/rustdoc
    [ -x "$_rustdoc" ] || _rustdoc=rustdoc
    case " $* " in *" --list "*) false ;; *" --test "*) begin rustdoc ;; *) false ;; esac ||
        exec "$_rustdoc" "$@"
    # It prints up to two summaries like a test program's.
    touch "$_shims/runs/cargo.${_record##*.}".1.nested "$_shims/runs/cargo.${_record##*.}".2.nested
    part printf %s "$CARGO_PKG_NAME"
    finish cat "$_rustdoc" "$@"
    ;;
*)
    _path=:$PATH:
    while case $_path in *":$_shims/bin:"*) ;; *) false ;; esac do
        _path=${_path%%":$_shims/bin:"*}:${_path#*":$_shims/bin:"}
    done
    _path=${_path#:}
    export PATH="${_path%:}" PYTHONPATH="$_shims${PYTHONPATH:+:$PYTHONPATH}"
    exec "${0##*/}" "$@"
    ;;
esac
