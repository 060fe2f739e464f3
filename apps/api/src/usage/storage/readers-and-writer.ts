const ignore = (): void => {};

/** A readers-writer lock, served in order of arrival: any number of reads at once, or one write. */
export class ReadersAndWriter {
  private lastWrite: Promise<void> = Promise.resolve();
  private readonly reads = new Set<Promise<void>>();

  read<Result>(work: () => Promise<Result>): Promise<Result> {
    const done = this.lastWrite.then(work);
    const settled: Promise<void> = done
      .then(ignore, ignore)
      .then(() => void this.reads.delete(settled));
    this.reads.add(settled);
    return done;
  }

  write(work: () => Promise<void>): Promise<void> {
    const done = Promise.all([this.lastWrite, ...this.reads]).then(work);
    this.lastWrite = done.catch(ignore);
    return done;
  }
}
