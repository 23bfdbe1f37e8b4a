import { SAXParser } from 'sax';

export interface XmlElement {
  name: string;
  attributes: Record<string, string>;
  /** Exactly as it was sent, since a key may have blanks at its ends. */
  text: string;
  children: XmlElement[];
}

/** No store's answer comes near this. */
const DEEPEST = 32;

/** The root element. Undefined unless the text is whole, well-formed XML. */
export function parseXml(text: string): XmlElement | undefined {
  const parser = new SAXParser(true, { position: false });
  const top: XmlElement = { name: '', attributes: {}, text: '', children: [] };
  const open = [top];
  parser.onerror = (error) => {
    throw error;
  };
  parser.onopentag = ({ name, attributes }) => {
    const child = { name: name.slice(name.indexOf(':') + 1), attributes, text: '', children: [] };
    open.at(-1)?.children.push(child);
    if (open.push(child) > DEEPEST) throw new Error('it is nested too deeply');
  };
  parser.onclosetag = () => void open.pop();
  parser.ontext = parser.oncdata = (piece) => void ((open.at(-1) ?? top).text += piece);
  try {
    parser.write(text).close();
    return top.children[0];
  } catch {
    return undefined;
  }
}

/** The elements of this name, at any depth, but for those within one of them. */
export function xmlElements(xml: XmlElement | undefined, name: string): XmlElement[] {
  if (xml === undefined) return [];
  return xml.name === name ? [xml] : xml.children.flatMap((child) => xmlElements(child, name));
}

/** The text of the first element of this name. Empty if there is none. */
export function xmlText(xml: XmlElement | string | undefined, name: string): string {
  const [first] = xmlElements(typeof xml === 'string' ? parseXml(xml) : xml, name);
  // A slice of a string would keep the whole page in memory.
  return Buffer.from(first?.text ?? '').toString();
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
