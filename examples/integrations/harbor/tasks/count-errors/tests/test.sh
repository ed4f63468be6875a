#!/bin/bash
reward=0
[[ $(cat /app/errors.txt) == 2 ]] && reward=1
echo "$reward" >/logs/verifier/reward.txt
