# Divides a store among shards. Takes the store, and then each shard's folder in order.
set -eu
old=$1
shift
number=0
for folder in "$@"; do
    number=$((number + 1))
    if [ ! -e "$folder/whypending.duckdb" ]; then
        rm -rf "$folder/split.duckdb" "$folder"/.whypending-*
        whypending backup "$folder/split.duckdb" --shard "$number/$#" --db "$old"
        touch "$folder/was-split"
        mv -n "$folder/split.duckdb" "$folder/whypending.duckdb"
    elif [ -e "$folder/was-split" ]; then
        echo "Shard $number/$# has its store already."
    else
        echo "Shard $number/$# was started without the history, and its store was left alone." >&2
        echo "Delete the claim ${folder##*/} and this Job, and upgrade again." >&2
        exit 1
    fi
done
