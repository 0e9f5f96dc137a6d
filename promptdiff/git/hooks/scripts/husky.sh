#!/bin/sh
# Installed by promptdiff. The first line of a husky hook hands over to this script, which runs the
# rest of that hook and then promptdiff. So promptdiff also runs if the hook ends in exit or exec.
case $1 in /*) own=$1 ;; *) own=$PWD/$1 ;; esac
hook=${own##*/}
python=
shift

run_own() { PROMPTDIFF_WRAPS=$own sh -e "$own" "$@"; }
