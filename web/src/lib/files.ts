export function toBase64(file: Blob): Promise<string> {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve((reader.result as string).replace(/^data:.*?(?:base64,|$)/, ""));
    reader.onerror = () => reject(reader.error ?? new Error("a file cannot be read"));
    reader.readAsDataURL(file);
  });
}

export function megabytes(bytes: number): string {
  return `${(bytes / 2 ** 20).toFixed(1)} MiB`;
}
