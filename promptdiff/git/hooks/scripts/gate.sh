run_promptdiff() {
    [ -x "$python" ] || python=$(git config promptdiff.python) || :
    if [ -x "$python" ]; then
        exec "$python" -P -m promptdiff hook "$hook" "$@"
    elif command -v git-promptdiff >/dev/null; then
        exec git-promptdiff hook "$hook" "$@"
    fi
    echo "promptdiff is not on the PATH, and $0 needs it." >&2
    echo "Install it, then run: git promptdiff install" >&2
    exit 2
}

# Git LFS uploads from a pre-push hook of its own, which it cannot add where there is one already.
upload_lfs_objects() {
    storage=$(git config --type=path lfs.storage) || storage=lfs
    case $storage in /*) ;; *) storage=$(git rev-parse --git-common-dir)/$storage ;; esac
    [ -n "$(ls "$storage/objects" 2>/dev/null)" ] || return 0
    if [ -n "$own" ] && grep -qs '^[^#]*lfs pre-push' "$own"; then
        return 0
    elif command -v git-lfs >/dev/null; then
        git lfs pre-push "$@"
    elif [ -n "$(git ls-files ':(attr:filter=lfs)')" ]; then
        echo "This repository keeps files in Git LFS, but git-lfs is not on the PATH." >&2
        return 2
    fi
}

# Git sends the refs once, and each step needs them.
replay() { [ -z "$refs" ] || printf '%s\n' "$refs" 2>/dev/null; }

# The user's own hook goes first, since a formatter there may change what is committed.
case $hook in
pre-push | pre-receive)
    refs=$(cat)
    [ -z "$own" ] || replay | run_own "$@" || exit
    replay | run_promptdiff "$@" || exit
    [ "$hook" != pre-push ] || replay | upload_lfs_objects "$@"
    ;;
*)
    [ -z "$own" ] || run_own "$@" || exit
    run_promptdiff "$@"
    ;;
esac
