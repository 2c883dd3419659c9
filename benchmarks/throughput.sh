#!/bin/sh
# Requests a second from examples/serving, for ResNet-50 with random weights. PYTHON needs fastapi and uvicorn.
set -eu
python=${PYTHON:-python} port=${PORT:-8321} example=$(dirname "$0")/../examples/serving folder=$(mktemp -d) server=
trap '[ -z "$server" ] || kill $server || true; rm -r "$folder"' EXIT
"$python" "$(dirname "$0")/exporting.py" resnet50 "$folder"
"$python" -c "import numpy, sys; numpy.save(sys.argv[1], numpy.ones((1, 3, 224, 224), 'f'))" "$folder/x.npy"
for setting in "2 1" "1 2"; do
    runs=${setting% *} threads=${setting#* }
    MODEL=$folder/model WARM_UP=$folder/x.npy RUNS_AT_ONCE=$runs THREADS_PER_RUN=$threads \
        "$python" -m uvicorn server:app --app-dir "$example" --port "$port" --no-access-log 2>"$folder/log" &
    server=$!
    until grep -q "Uvicorn running" "$folder/log"; do
        kill -0 $server || { cat "$folder/log"; exit 1; }
        sleep 0.5
    done
    for clients in 1 4; do
        printf '%s at once, %s threads each, %s clients: ' "$runs" "$threads" $clients
        "$python" "$example/load.py" "$folder/x.npy" --url "http://127.0.0.1:$port/predict" --clients $clients \
            --requests "${REQUESTS:-200}"
    done
    kill $server
    wait $server 2>/dev/null || true
    server=
done
