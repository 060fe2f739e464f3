import { Topic, batchesOf, type Broadcast } from '../../platform';

/** Reading a message of this many holds a replica up for a millisecond or so. */
const ITEMS_PER_MESSAGE = 250;

/** Broadcasts the items of one turn of the event loop together, in their order. */
export class BatchedTopic<Item> {
  private readonly topic: Topic<Item[]>;
  private unsent: Item[] = [];

  constructor(
    private readonly broadcast: Broadcast,
    name: string,
    receive: (item: Item) => unknown,
  ) {
    this.topic = new Topic(name);
    broadcast.subscribe(this.topic, (items) => items.forEach((item) => receive(item)));
  }

  publish(item: Item): void {
    if (this.unsent.push(item) === 1) setImmediate(() => this.flush());
  }

  private flush(): void {
    const { unsent } = this;
    this.unsent = [];
    for (const items of batchesOf(unsent, ITEMS_PER_MESSAGE)) {
      this.broadcast.publish(this.topic, items);
    }
  }
}
