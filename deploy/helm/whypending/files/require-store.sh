# Keeps a shard from starting with no history. Takes its store.
if [ ! -e "$1" ]; then
    echo "This shard has no store. Restore its backup, or set shardStores=split to divide the analyzer's." >&2
    exit 1
fi
