#!/bin/sh
failures=0

expect() {
  want=$1
  shift
  got=$(sh median.sh "$@")
  [ "$got" = "$want" ] && return
  echo "FAIL: the median of $* is $want, not $got"
  failures=$((failures + 1))
}

expect 2 3 1 2
expect 2.5 1 2 3 4
expect 10 9 10 200

echo "$failures failed"
[ "$failures" = 0 ]
