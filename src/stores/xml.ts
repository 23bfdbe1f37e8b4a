// Stores answer in flat XML in which no element holds another of its own name. Keys must come
// through exactly, with their blanks and control characters, which strict parsers refuse.

const ENTITIES = new Map([
  ['amp', '&'],
  ['lt', '<'],
  ['gt', '>'],
  ['quot', '"'],
  ['apos', "'"],
]);

/** What each element of this name holds, still as XML. */
export function xmlElements(xml: string, name: string): string[] {
  const element = new RegExp(`<${name}(?:\\s[^>]*)?(?<!/)>(.*?)</${name}>`, 'gs');
  return Array.from(xml.matchAll(element), (match) => match[1] ?? '');
}

/** The text of the first element of this name. Empty if there is none. */
export function xmlText(xml: string, name: string): string {
  const [content = ''] = xmlElements(xml, name);
  // A slice of a string would keep the whole page in memory.
  return Buffer.from(content.replace(/&(#?\w+);/g, unescapeEntity)).toString();
}

export function hasElement(xml: string, name: string): boolean {
  return new RegExp(`<${name}[\\s/>]`).test(xml);
}

/** `content` is XML already. */
export function element(name: string, ...content: string[]): string {
  return `<${name}>${content.join('')}</${name}>`;
}

export function textElement(name: string, text: string | number): string {
  return element(
    name,
    String(text).replace(/[&<>\r\n]/g, (mark) => `&#${mark.charCodeAt(0)};`),
  );
}

function unescapeEntity(whole: string, name: string): string {
  if (name.startsWith('#')) return String.fromCodePoint(Number(`0${name.slice(1)}`));
  return ENTITIES.get(name) ?? whole;
}
