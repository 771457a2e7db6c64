# Keeps the fleet's view from passing empty shards off as the whole history. Takes the analyzer's store.
if [ -e "$1" ]; then
    echo "This volume has an analyzer's history, which new shards lack. Set shardStores=split." >&2
    exit 1
fi
