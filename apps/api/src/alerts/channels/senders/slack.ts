import type { AlertNotice } from '../../notices/notice';
import { clip, wordingOf } from '../../notices/wording';
import { postJson } from './post-json';
import type { Sender } from './sender';

const MAX_HEADER_LENGTH = 150;
// Slack allows a section 3,000, but refuses blocks that add up to more than about 13,000.
const MAX_SECTION_LENGTH = 650;
const MAX_LINK_LENGTH = 400;

const escape = (text: string): string =>
  text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');

/** Plain text is never read as a mention, a link or formatting. */
function plain(text: string, maxLength: number): object {
  let kept = maxLength;
  while (escape(clip(text, kept)).length > maxLength) kept = Math.floor(kept * 0.95);
  return { type: 'plain_text', text: escape(clip(text, kept)), emoji: false };
}

const link = (url: string, label: string): object => ({
  type: 'mrkdwn',
  text: `<${escape(url)}|${label}>`,
  verbatim: true,
});

export function slackMessage(notice: AlertNotice): object {
  const { title, paragraphs, footnotes } = wordingOf(notice);
  return {
    text: escape(title),
    mrkdwn: false,
    unfurl_links: false,
    blocks: [
      { type: 'header', text: plain(title, MAX_HEADER_LENGTH) },
      ...paragraphs.flatMap(({ text, url }) => [
        { type: 'section', text: plain(text, MAX_SECTION_LENGTH) },
        {
          type: 'context',
          elements: [link(url.length > MAX_LINK_LENGTH ? notice.url : url, 'Open in Spillway')],
        },
      ]),
      {
        type: 'context',
        elements: [
          ...footnotes.map((note) => plain(note, MAX_SECTION_LENGTH)),
          link(notice.url, 'All alerts'),
        ],
      },
    ],
  };
}

/** An incoming webhook takes one message a second, and names a refusal in a word like `no_service`. */
export const slack: Sender<'slack'> = {
  paceMs: 1000,
  send: ({ url }, { notice, signal }) =>
    postJson({
      url,
      body: JSON.stringify(slackMessage(notice)),
      signal,
      reasonIn: (reply) => /^[a-z]+(_[a-z]+)+$/.exec(reply)?.[0].slice(0, 60),
    }),
};
