import type { VNode } from "preact";
import { memo } from "preact/compat";

import { reveal } from "../../lib/format";
import { Fold } from "../../ui/fold";
import type { FileDiff } from "./patch";

interface Folder {
  folders: Map<string, Folder>;
  files: FileDiff[];
}

function plant(files: FileDiff[]): Folder {
  const root: Folder = { folders: new Map(), files: [] };
  for (const file of files) {
    let folder = root;
    for (const name of file.path.split("/").slice(0, -1)) {
      if (!folder.folders.has(name)) folder.folders.set(name, { folders: new Map(), files: [] });
      folder = folder.folders.get(name)!;
    }
    folder.files.push(file);
  }
  return root;
}

/** A folder that holds only one other shares a row with it. */
function squeeze(name: string, folder: Folder): [string, Folder] {
  const [only] = folder.folders;
  return only && folder.folders.size === 1 && !folder.files.length
    ? squeeze(`${name}/${only[0]}`, only[1])
    : [name, folder];
}

/** Folders first, as the tree lists them. The diff follows the same order. */
export function inTreeOrder(files: FileDiff[]): FileDiff[] {
  const walk = (folder: Folder): FileDiff[] => [
    ...[...folder.folders.values()].flatMap(walk),
    ...folder.files,
  ];
  return walk(plant(files));
}

function Branch({ folder, link }: { folder: Folder; link: (path: string) => string }): VNode {
  return (
    <ul>
      {[...folder.folders].map((each) => {
        const [name, inner] = squeeze(...each);
        return (
          <li key={name}>
            <Fold isOpen summary={<span>{reveal(name)}</span>}>
              {() => <Branch folder={inner} link={link} />}
            </Fold>
          </li>
        );
      })}
      {folder.files.map(({ path, status }) => (
        <li key={path}>
          <a href={link(path)} title={`${reveal(path)}: ${status}`}>
            <span class={`letter ${status}`} aria-hidden>
              {status[0]!.toUpperCase()}
            </span>
            <span>{reveal(path.split("/").at(-1)!)}</span>
          </a>
        </li>
      ))}
    </ul>
  );
}

interface TreeProps {
  files: FileDiff[];
  /** The view's address, to which each link adds its file. */
  base: string;
}

export const Tree = memo(function Tree({ files, base }: TreeProps): VNode {
  const link = (path: string): string =>
    `${base}${base.includes("?") ? "&" : "?"}${new URLSearchParams({ file: path })}`;
  return <Branch folder={plant(files)} link={link} />;
});
