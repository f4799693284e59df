import { createStore, del, get, set } from "idb-keyval";
import { useEffect, useState } from "preact/hooks";

import type { Attachment } from "../../api/types";
import { megabytes, toBase64 } from "../../lib/files";

/** The server's limit for one message. */
const MOST_BYTES = 10 * 2 ** 20;

const shelf = createStore("attachments", "unsent");

interface Attachments {
  all: Attachment[];
  add: (files: File[]) => Promise<void>;
  remove: (attachment: Attachment) => Promise<void>;
  clear: () => Promise<void>;
}

/** The files of a message that is being written. They outlast a reload, as its text does. */
export function useAttachments(key: string): Attachments {
  const [all, setAll] = useState<Attachment[]>([]);
  useEffect(() => void get<Attachment[]>(key, shelf).then((found) => setAll(found ?? [])), [key]);

  async function replace(attachments: Attachment[]): Promise<void> {
    await (attachments.length ? set(key, attachments, shelf) : del(key, shelf));
    setAll(attachments);
  }

  async function add(files: File[]): Promise<void> {
    const sizes = [...all.map((each) => each.data_b64.length * 0.75), ...files.map((f) => f.size)];
    const bytes = sizes.reduce((sum, size) => sum + size, 0);
    if (bytes > MOST_BYTES)
      throw new Error(`a message can have 10 MiB of files, and that makes ${megabytes(bytes)}`);
    const read = files.map(async (file) => ({
      filename: file.name,
      mime_type: file.type || "application/octet-stream",
      data_b64: await toBase64(file),
    }));
    await replace([...all, ...(await Promise.all(read))]);
  }

  return {
    all,
    add,
    remove: (attachment) => replace(all.filter((each) => each !== attachment)),
    clear: () => replace([]),
  };
}
