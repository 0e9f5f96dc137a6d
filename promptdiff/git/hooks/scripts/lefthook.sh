#!/bin/sh
# Installed by promptdiff. lefthook runs this, with the hook's name and git's arguments.
hook=$1
python=
own=
shift
