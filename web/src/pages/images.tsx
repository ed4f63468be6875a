import type { VNode } from "preact";
import { useState } from "preact/hooks";
import { get } from "../api";
import { age, count, plain, share, size, sum } from "../format";
import { Loaded, Table, Tile } from "../parts";
import { useGet, usePoll } from "../poll";
import { link } from "../route";
import type { CacheUse, Image, Listing, Stats } from "../types";

/** Once, since a listing reads the store. */
async function loadImages(before?: Listing<Image>): Promise<Listing<Image>> {
  return before ?? get("/images");
}

function Cache({ cache }: { cache: CacheUse }): VNode {
  const ofAll = (hits: number, misses: number): string =>
    `${count(hits)} of ${count(hits + misses)}`;
  return (
    <div class="tiles">
      <Tile name="Cached" value={size(cache.bytes)} note={`limit ${size(cache.limit_bytes)}`} />
      <Tile
        name="Layers found on the node"
        value={share(cache.layer_hits, cache.layer_misses)}
        note={ofAll(cache.layer_hits, cache.layer_misses)}
      />
      <Tile
        name="Lazy reads without a wait"
        value={share(cache.read_hits, cache.read_misses)}
        note={ofAll(cache.read_hits, cache.read_misses)}
      />
      <Tile name="Fetched" value={size(cache.fetched_bytes)} note="from the store" />
    </div>
  );
}

export function Images(): VNode {
  const [search, setSearch] = useState("");
  const stats = useGet<Stats>("/stats", { since: Number.MAX_SAFE_INTEGER });
  return (
    <>
      {stats.value && <Cache cache={stats.value.cache} />}
      <div class="controls">
        <input
          type="search"
          placeholder="Name"
          value={search}
          onInput={(event) => setSearch(event.currentTarget.value)}
        />
      </div>
      <Loaded polled={usePoll(loadImages)}>
        {({ items }) => (
          <Table
            name="Images"
            rows={items.filter((image) => image.name.includes(search))}
            empty="No image is here. Add one with dsec image import."
            columns={{
              Image: ({ name }) => (
                <a href={link("/sandboxes", { search: name.replace(/:latest$/, "") })}>
                  {plain(name)}
                </a>
              ),
              Digest: (image) => <code>{image.digest.slice(7, 19)}</code>,
              Layers: (image) => image.layers.length,
              Size: (image) => size(image.size),
              Stored: (image) => size(sum(image.layers.map((layer) => layer.stored_size))),
              Made: (image) => age(image.created_at),
            }}
          />
        )}
      </Loaded>
    </>
  );
}
